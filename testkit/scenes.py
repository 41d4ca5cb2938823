"""Synthetic actors that tests in several directories use."""

from sammi.synthetic import Bag, Pedestrian, make_drop_path

_OWNER = Pedestrian([(2, -0.1, 0.8), (5, 0.5, 0.8), (6.5, 0.5, 0.8), (10, 1.1, 0.8)], height=0.5)

# Dropped at 6 s; the owner is out of view by 10 s. Do not change it: the data in tests/released was recorded from it.
LEFT_BAG = [_OWNER, Bag(make_drop_path(_OWNER, 6), height=0.16)]
