"""How the servers log: one line per record on standard error, ours and our libraries' alike."""

import logging
import sys

import structlog
from structlog.processors import JSONRenderer, format_exc_info


def configure(as_json: bool) -> None:
    stamped: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    structlog.configure(
        processors=[*stamped, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
    )
    # Rich tracebacks would print local variables, and so tokens.
    for_people = structlog.dev.ConsoleRenderer(
        colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
    )
    rendering: list[structlog.typing.Processor] = [
        structlog.stdlib.ProcessorFormatter.remove_processors_meta,
        *([format_exc_info, JSONRenderer()] if as_json else [for_people]),
    ]
    logging.captureWarnings(True)
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processors=rendering, foreign_pre_chain=stamped)
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("wavelease", "broker", "coordinator", "workers"):
        logging.getLogger(package).setLevel(logging.INFO)
