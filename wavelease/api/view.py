"""What all of the coordinator's replies have in common."""

from pydantic import BaseModel, ConfigDict


class View(BaseModel):
    """Unknown fields are dropped, so that a client can read a newer coordinator."""

    # No process uses more than a few of them, so each is built when it is first needed.
    model_config = ConfigDict(
        use_attribute_docstrings=True, serialize_by_alias=True, defer_build=True
    )
