"""Routes by which an agent coordinates a product, and SQL."""

from coordinator.api.binding import Routes
from coordinator.features.program import discovery, news, owning, summary
from coordinator.views import export
from coordinator.views.sql import query
from wavelease.api.operations import program as operations

router = Routes(tags=["program"])

router.bind(operations.product_summary, summary.summary)
router.bind(operations.own_product, owning.own)
router.bind(operations.release_product, owning.release)
router.bind(operations.product_news, news.wait)
router.bind(operations.draft_initiative, discovery.draft)
router.bind(operations.export_initiative, export.export)
router.bind(operations.query_state, query.query)
