"""Looks up a customer's orders."""

import sqlite3

database = sqlite3.connect("shop.db")
database.executescript(
    """
    CREATE TABLE IF NOT EXISTS orders (customer TEXT PRIMARY KEY, item TEXT);
    INSERT OR IGNORE INTO orders VALUES ('alice', 'teapot'), ('bob', 'bob-only');
    """
)


def find(customer: str) -> list[str]:
    rows = database.execute("SELECT item FROM orders WHERE customer = ?", (customer,))
    return [item for (item,) in rows]
