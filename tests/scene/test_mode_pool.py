"""Pages for non-background modes are allocated on demand, and their layout affects no result."""

from sammi import Detector
from sammi.scene.mode_pool import reserve_pages
from sammi.synthetic import Noise, Pedestrian, Scene

CROWD = [Pedestrian([(1 + n / 4, -0.1, y := 0.4 + n / 20), (5 + n / 4, 1.1, y)], height=0.4, seed=n) for n in range(12)]
SCENE = Scene(CROWD, [Noise()], duration=30, fps=5)


def test_pool_shrinks_after_crowd_leaves():
    detector = Detector()
    sizes = [detector.process(*frame) and detector.nbytes for frame in SCENE.iter_frames()]
    assert max(sizes) > 1.5 * sizes[0]
    assert sizes[-1] < 1.1 * sizes[0]


def test_results_are_independent_of_pool_layout():
    default, preallocated, restored = Detector(), Detector(), Detector()
    for frame in SCENE.iter_frames():
        first, *others = (detector.process(*frame) for detector in (default, preallocated, restored))
        assert all(other.pack() == first.pack() for other in others)
        preallocated._model.modes = reserve_pages(preallocated._model.modes, 1200)
        restored = Detector.restore(restored.checkpoint())
    assert default.checkpoint() == preallocated.checkpoint() == restored.checkpoint()
