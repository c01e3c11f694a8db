"""The Celery settings that every part shares."""

from celery import Celery

from broker.address import Address
from broker.connection import TIMEOUTS, to_sentinels


def create_app(redis_url: str) -> Celery:
    app = Celery("wavelease", set_as_current=False)
    address = Address.parse(redis_url)
    url = address.for_celery
    sentinels = {"master_name": address.service, "sentinel_kwargs": to_sentinels(address)}
    app.conf.update(
        # All three, or a CELERY_BROKER_URL meant for the user's own project would override it.
        broker_read_url=url,
        broker_write_url=url,
        broker_url=url,
        broker_use_ssl=address.tls or False,
        broker_transport_options={
            "priority_steps": [0],  # One plain list per queue, which the reconciler can read.
            "polling_interval": 0.2,  # How long a BRPOP blocks. A worker that stops waits it out.
            **TIMEOUTS,
            **(sentinels if address.service else {}),
        },
        # Without these, a failover or a full Redis ends the worker.
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        # A message is a hint, and the reconciler replaces lost ones. Late acknowledgement would
        # instead start a long task again each time the visibility timeout passed.
        task_acks_late=False,
        task_publish_retry=False,
        task_ignore_result=True,
        # A busy worker must leave the next message for an idle one.
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=1,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        # What Flower shows.
        worker_send_task_events=True,
        task_send_sent_event=True,
    )
    return app
