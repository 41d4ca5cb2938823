import secrets

import pytest

from sammi.net.http_auth import select_challenge

RFC_7616_CHALLENGE = (
    'Digest realm="http-auth@example.org", qop="auth, auth-int", algorithm={}, '
    'nonce="7ypf/xlj9XXwfDPEoM4URrv/xwf94BcCAzFZH4GiTo0v", opaque="FQhe/qaU925kfnzjCev0ciny7QMkPqMAFRtzCUYo5tdS"'
)


@pytest.mark.parametrize(
    ("algorithm", "expected_response"),
    [
        ("MD5", "8ca523f5e9506fed4657c9700eebdbec"),
        ("SHA-256", "753927fa0e85d155564e2e272a28d1802ca10daf4496794697cf8db5856cb6c1"),
    ],
)
def test_digest_matches_the_examples_of_rfc_7616(monkeypatch, algorithm, expected_response):
    monkeypatch.setattr(secrets, "token_hex", lambda _: "f2/wE4q74E6zIJEtWaHKaf5wv/H5QzzpXusqGemxURZJ")
    challenge = select_challenge([RFC_7616_CHALLENGE.format(algorithm)])
    arguments = ("Mufasa", "Circle of Life", "/dir/index.html")
    assert f'response="{expected_response}"' in challenge.build_authorization(*arguments)
    assert "nc=00000002" in challenge.build_authorization(*arguments)


def test_first_supported_digest_is_selected_among_challenges_in_one_header():
    challenge = select_challenge(
        ['Basic realm="a, Digest b", Digest realm="r", nonce="1", algorithm=X, digest REALM="r\\"", nonce=2']
    )
    assert (challenge.scheme, challenge.parameters) == ("Digest", {"realm": 'r"', "nonce": "2"})
    assert 'realm="r\\""' in challenge.build_authorization("user", "password", "/")
