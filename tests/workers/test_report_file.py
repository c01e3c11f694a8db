import pytest

from wavelease.api.spending import Allowance
from workers.agent.attempt.report_file import ReportFile
from workers.agent.metering.meter import Meter
from workers.agent.process.output import Masker

GOOD = b'{"usage": {"usd": 0.05, "tokens": 1200}}\n'


class Reader:
    def __init__(self, folder):
        self.meter, self.warnings = Meter(Allowance(), 75), []
        self.file = ReportFile(
            folder / "r", Masker(["hunter2"]), self.meter.add, self.warnings.append
        )

    def append(self, data, final=False):
        with self.file.path.open("ab") as file:
            file.write(data)
        self.file.read(to_the_end=final)
        return self.meter.usage.micro_usd, self.meter.usage.tokens


@pytest.fixture
def reader(tmp_path):
    return Reader(tmp_path)


@pytest.mark.parametrize(
    "line",
    [
        *(b'{"usage": {"usd": %s}}' % v for v in (b"-1", b"NaN", b"Infinity", b"1e999", b"true")),
        *(b'{"usage": {"tokens": %s}}' % v for v in (b"-5", b"1.5", b'"9"', b"1" + b"0" * 30)),
        *(b'{"usage": 3}', b'{"usage": {"dollars": 3}}', b'{"cost": 3}', b"[1]", b"{oops", b"\xff"),
        b"[" * 100_000,
    ],
    ids=lambda line: repr(line[:30]),
)
def test_a_bad_line_is_ignored_with_a_warning_and_never_lowers_spend(reader, line):
    assert reader.append(GOOD + line + b"\n" + GOOD) == (100_000, 2400)
    assert len(reader.warnings) == 1


def test_a_line_counts_once_however_it_is_written(reader):
    assert reader.append(GOOD[:20]) == (0, 0)
    assert reader.append(GOOD[20:-1] + b"\r\n\n") == (50_000, 1200)
    assert reader.append(b"\xef\xbb\xbf" + GOOD[:-1], final=True) == (100_000, 2400)
    assert reader.warnings == []


def test_tiny_costs_are_rounded_up_and_parts_of_tokens_are_kept(reader):
    line = (
        b'{"usage": {"usd": 1e-9, "input_tokens": 5, "cached_input_tokens": 3, "output_tokens": 2}}'
    )
    assert reader.append(line + b"\n") == (1, 10)
    assert reader.meter.usage.cached_input_tokens == 3


def test_secrets_are_masked_in_questions_findings_and_warnings(reader):
    reader.append(b'{"ask": {"question": "Use hunter2?", "options": ["hunter2", 2]}}\nhunter2\n')
    reader.append(b'{"finding": {"severity": "P0", "text": "leaks hunter2"}}\n')
    assert [option.key for option in reader.file.question.options] == ["***", "2"]
    assert "hunter2" not in str([reader.file.question, reader.file.findings, reader.warnings])
