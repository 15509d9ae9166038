"""Parquet's own columns are found by their paths, in which a dot is ambiguous."""

from base64 import b64encode

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow.parquet import encryption

from tests.scan.reading import LABELS, SCORES, read, refusal, says, write


def test_nested_fields_beside_names_with_dots(tmp_path):
    columns = {
        "model": [{"p": [1 - score, score], "name": "m"} for score in SCORES],
        "y": LABELS,
        "y.late": [0, 0, 0, 0],
        "shop.name": ["a", "b", "a", None],
    }
    path = write(tmp_path / "log.parquet", columns, row_group_size=1)
    rows = read(path, score="model.p[1]", by=("shop.name", "model.name"))
    assert (rows.scores, rows.labels) == (SCORES, LABELS)
    assert rows.groups == [(shop, "m") for shop in columns["shop.name"]]
    assert read(path, score="model.p[1]", where="y=1").scan.rows == 2


def test_a_column_and_a_nested_field_with_one_path(tmp_path):
    columns = {"m": [{"p": -score} for score in SCORES], "m.p": SCORES, "y": LABELS}
    rows = read(write(tmp_path / "log.parquet", columns), scores=("m.p", "m[p]"))
    assert rows.models == [SCORES, [-score for score in SCORES]]


@pytest.mark.parametrize("plaintext_footer", [False, True])
def test_an_encrypted_file_is_not_called_damaged(tmp_path, plaintext_footer):
    class NoVault(encryption.KmsClient):
        def wrap_key(self, key, master_key):
            return b64encode(key)

    keys = encryption.EncryptionConfiguration(
        "footer", column_keys={"column": ["s"]}, plaintext_footer=plaintext_footer
    )
    factory = encryption.CryptoFactory(lambda connection: NoVault())
    properties = factory.file_encryption_properties(encryption.KmsConnectionConfig(), keys)
    path = tmp_path / "log.parquet"
    pq.write_table(pa.table({"s": [0.9, 0.1], "y": [1, 0]}), path, encryption_properties=properties)
    message = refusal(path)
    says(message, "log.parquet is encrypted")
    assert "Restore" not in message
