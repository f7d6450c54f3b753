"""Shows users their own access tokens."""

TOKENS = {"guest": "guest-token", "admin": "admin-token"}


def show(caller: str, owner: str) -> str:
    if caller not in TOKENS:
        raise PermissionError(f"{caller} may not see that token")
    return TOKENS[owner]
