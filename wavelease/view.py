"""What all of the coordinator's replies have in common."""

from pydantic import BaseModel, ConfigDict


class View(BaseModel):
    """Unknown fields are dropped, so that a client can read a newer coordinator."""

    model_config = ConfigDict(use_attribute_docstrings=True, serialize_by_alias=True)
