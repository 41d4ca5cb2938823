"""The whole stack on one machine, as `sammi up` and `sammi demo` run it."""
