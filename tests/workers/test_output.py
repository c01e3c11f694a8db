from hypothesis import given
from hypothesis import strategies as st

from wavelease.api.wire import MAX_LOG
from workers.agent.attempt.environment import credentials
from workers.agent.process.output import Log, Masker, Stream

WORDS = st.text("abé\n", min_size=1, max_size=5).filter(str.strip)


@given(st.lists(WORDS, max_size=3), st.text("abé\n", max_size=30), st.integers(1, 7))
def test_masking_does_not_depend_on_where_reads_split_the_stream(secrets, text, size):
    masker, pieces, data = Masker(secrets), [], text.encode()
    stream = Stream(masker, pieces.append)
    for start in range(0, len(data), size):
        stream.feed(data[start : start + size])
    stream.feed(b"", final=True)
    assert "".join(pieces) == masker(text)
    assert not any(secret in "".join(pieces) for secret in secrets)


def test_each_line_of_a_secret_is_masked_unless_it_tells_nothing():
    mask = Masker(["{\n  first-line-of-it\r\n  second-line-of-it\n}"])
    assert mask("1\t{\n2\tfirst-line-of-it\n3\tsecond-line-of-it") == "1\t{\n2\t***\n3\t***"


def test_a_harnesss_logins_are_masked_and_its_settings_are_not():
    env = {"AWS_BEARER_TOKEN_BEDROCK": "bearer", "OPENAI_API_KEY": "key", "AWS_REGION": "eu"}
    env |= {"MAX_THINKING_TOKENS": "1000", "CLAUDE_CODE_API_KEY_HELPER_TTL_MS": "1"}
    assert list(credentials(env).values()) == ["bearer", "key"]


def test_a_log_is_cut_once_and_visibly():
    log = Log()
    for _ in range(53):
        log.write("x" * 1_000_000)
    assert log.peek(MAX_LOG * 2)[1][MAX_LOG - 1 :] == "x\n[log cut at 50 MB]\n"
