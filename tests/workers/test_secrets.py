"""Which values are secrets, and that none is in what an attempt lands or saves."""

import base64

import pytest

from workers.agent.secrecy import values
from workers.agent.secrecy.secrets import Secrets

TOKEN = "tok-Zq81hTr5LmN0pXw3Vb7K"
RANDOM = TOKEN.removeprefix("tok-")
KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7"


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("DB_PASSWORD=swordfish", "swordfish"),
        *(
            (spelling.replace("@", "Winter2024!"), "Winter2024!")
            for spelling in (
                *("DB_PASSWORD_PROD=@", "SECRET_KEY_2=@", "dbPassword: @", "SIGNING_KEY=`@`"),
                *('CONN="Server=db;User Id=sa;Password=@;"', "# old: STRIPE_SECRET=@"),
                *("JDBC=jdbc:postgresql://h/db?password=@&user=a", "password: |\n  @\n"),
                '{"port":5432,"password":"@"}',
            )
        ),
        ("SMTP_PASSWORD=#Hash2024!x", "#Hash2024!x"),
        ("SMTP_PASSWORD={Brace2024", "{Brace2024"),
        ("export API_KEY='two words'  # ours", "two words"),
        ("API_KEY = abc123xyz # ours\r\nB=1", "abc123xyz"),
        (f"STRIPE={TOKEN}", TOKEN),
        ("DATABASE_URL=postgres://app:p%40ss-word@db/app", "p@ss-word"),
        ("https://me:hunter22@git.invalid", "hunter22"),
        (f"HOOK=https://chat.invalid/services/{RANDOM}", RANDOM),
        ('{"db":{"host":"localhost","password":"a\\"b-c-d"},"n":1}', 'a"b-c-d'),
        ("database:\n  password: swordfish\n", "swordfish"),
        ("//registry.invalid/:_authToken=abc123xyz", "abc123xyz"),
        ("machine git.invalid login me password swordfish", "swordfish"),
        (f"-----BEGIN PRIVATE KEY-----\n{KEY_LINE}\n-----END PRIVATE KEY-----\n", KEY_LINE),
        (f'{{"private_key": "-----BEGIN PRIVATE KEY-----\\n{KEY_LINE}\\n"}}', KEY_LINE),
        ("0f3a9c1e77b24d58a6c0e1f2b3d4a5c6\n", "0f3a9c1e77b24d58a6c0e1f2b3d4a5c6"),
    ],
)
def test_a_secret_is_found_in_each_kind_of_file(text, secret):
    assert secret in {value for _, value in values.in_file(text)}


def test_ordinary_values_are_no_secrets():
    text = """
        HOST=localhost\nPORT=5432\nNODE_ENV=development\nAPP_NAME="My Shop"\nREGION=eu-central-1
        DATABASE_URL=postgres://postgres:postgres@localhost:5432/shop_development
        DB_PASSWORD=password\nSECRET_KEY=changeme\nAPI_KEY=your-api-key-here\nTOKEN=${OTHER}
        TOKEN_TTL=86400\nAUTH_URL=https://auth.invalid/oauth2/authorize\nKEY=./certs/server.key
        MODEL=claude-sonnet-4-5-20250929\nHANDLER=shop.web.AuthenticationMiddleware\nEMPTY_KEY=
        # Auth: GitHub\n# token: see below\nSESSION_KEY=session\nPARTITION_KEY=user_id
        GOOGLE_APPLICATION_CREDENTIALS=credentials.json\nSSL_KEY=certs/dev.key\nBYPASS=nothing
        KEY=placeholder\nTOKEN=test-token\nPASSWORD_HASH_ALGORITHM=argon2id\nMAX_TOKENS=100000
    """
    assert list(values.in_file(text)) == []
    ordinary = ("localhost", "1", "true", "production", "https://api.invalid/v1", "/srv/data")
    assert not any(values.in_variable("DEPLOY_TO", value) for value in (*ordinary, "us-east-1"))
    assert values.in_variable("PASSWORD_PROD", "swordfish") == {"swordfish"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_copied_file_is_read_however_it_was_saved(tmp_path, encoding):
    (tmp_path / ".env").write_bytes(f"# Clés\r\nAPI_KEY={TOKEN}\r\n".encode(encoding))
    (secrets := Secrets([])).add_copies(tmp_path, [".env"])
    assert secrets.texts[TOKEN] == "API_KEY in .env"


@pytest.fixture
def secrets(repo, mirror, tmp_path):
    head = repo.commit({"compose.yaml": "password: shop-dev-1\n"})
    mirror.fetch(head)
    (tmp_path / "key.p12").write_bytes(bytes(range(256)))
    secrets = Secrets([])
    secrets.spare_those_in(mirror, head)
    secrets.add_variables({"NPM_TOKEN": TOKEN, "DB_PASSWORD": "shop-dev-1", "HOST": "localhost"})
    secrets.add_copies(tmp_path, ["key.p12"])
    return secrets


@pytest.mark.parametrize(
    "spill",
    [
        f"echo {TOKEN} > leak",
        f"echo {TOKEN} >> README",
        f"printf '\\0\\1%s' {TOKEN} > leak",
        f"printf me:{TOKEN} | base64 > leak",
        f"printf you:{TOKEN} | base64 > leak",
        f"ln -s {TOKEN} leak",
        f"mkdir {TOKEN}; touch {TOKEN}/leak",
        "cp ../../key.p12 leak",
        f"echo {TOKEN} > leak; git stash -uq",
        f"git checkout -qb {TOKEN}; echo {TOKEN} > leak; git add ."
        f"; git commit -qm {TOKEN}; git checkout -q work",
    ],
)
def test_a_file_with_a_secret_is_left_out_and_named_and_the_rest_is_kept(
    attempt, mirror, secrets, spill
):
    snapshot = attempt(f"{spill}; echo kept > other", secrets=secrets)
    assert (snapshot.changed, len(snapshot.unsaved), bool(snapshot.problem)) == (["other"], 1, True)
    stored = mirror.git.raw("cat-file", "--batch-all-objects", "--batch").decode("latin-1")
    spellings = (TOKEN, base64.b64encode(TOKEN[3:15].encode()).decode(), "\x10\x11\x12\x13\x14")
    assert [one for one in spellings if one in stored + str(snapshot.strays)] == []


def test_a_draft_has_no_secret(check_out, secrets):
    checkout = check_out(secrets=secrets)
    (checkout.folder / "leak").write_text(TOKEN)
    (checkout.folder / "other").write_text("kept")
    assert checkout.draft().changed == ["other"]


def test_what_is_ordinary_or_already_held_or_only_from_setup_stops_nothing(attempt, secrets):
    script = "echo localhost shop-dev-1 > config"
    snapshot = attempt(script, setup=f"echo {TOKEN} > .npmrc", secrets=secrets)
    assert (snapshot.changed, snapshot.problem) == (["config"], None)
