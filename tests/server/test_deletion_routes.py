import pytest


@pytest.mark.parametrize("body", [{}, [], {"ids": "abc"}])
def test_deletion_routes_reject_a_body_without_an_id_list(body, signed_in):
    client = signed_in("ada")
    assert client.post("/api/items/scan/deletion-summary", json=body).status_code == 400
    assert client.delete("/api/items/scan", json=body).status_code == 400
