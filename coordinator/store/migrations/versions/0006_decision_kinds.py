"""A decision has a kind, beside its class."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_KIND = """
CASE
WHEN class IN ('run-budget', 'attempt-cap', 'branch', 'restored') THEN class
WHEN class = 'extension-cap' AND task_id IS NULL THEN 'repair-cap'
WHEN class = 'extension-cap' THEN 'fix-cap'
WHEN class != 'approval' THEN 'question'
WHEN task_id IN (SELECT id FROM tasks WHERE purpose = 'deploy') THEN 'deploy'
WHEN task_id IS NOT NULL THEN 'start'
WHEN id IN (SELECT decision_id FROM staged_actions) THEN 'action'
WHEN run_key IS NULL AND initiative_key IS NOT NULL THEN 'charter'
WHEN raised_by = 'policy worker' AND context ->> 'action' = 'merge' THEN 'merge'
WHEN id IN (SELECT approval_id FROM deliveries) THEN context ->> 'action'
ELSE 'approval'
END
"""


def upgrade() -> None:
    op.alter_column("decisions", "kind", new_column_name="class")
    op.add_column("decisions", sa.Column("kind", sa.Text, nullable=False, server_default=""))
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    action = "json_extract(context, '$.action')" if is_sqlite else "(context ->> 'action')"
    op.execute("UPDATE decisions SET kind = " + _KIND.replace("context ->> 'action'", action))
