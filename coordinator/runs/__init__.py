"""The life of a run: submit, dispatch, claim, finish, land and reconcile."""
