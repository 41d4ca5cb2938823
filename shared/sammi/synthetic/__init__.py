"""Synthetic scenes with exact ground truth, for tests, training and demonstrations.

    owner = Pedestrian([(0, -0.1, 0.7), (4, 0.5, 0.7), (6, 0.5, 0.7), (10, 1.1, 0.7)])
    scene = Scene([owner, Bag(make_drop_path(owner, 5))], [Light([(20, 1), (20.2, 0.5)]), Noise()], duration=60)
    for jpeg, timestamp in scene.iter_frames(fps=5):
        ...

Times are in seconds and positions are fractions of the frame size. A frame is a pure function of its timestamp, so a
scene can be rendered at any frame rate and in any order.
"""

from sammi.synthetic.actors import Actor, Bag, Box, Car, Shape
from sammi.synthetic.camera_effects import Blur, CameraShift, Infrared, LensObstruction, Noise, Shake, TimestampOverlay
from sammi.synthetic.demo_scene import make_demo_scene
from sammi.synthetic.dynamic_background import Foliage, Rain, Water
from sammi.synthetic.illumination import Clouds, Flicker, Light, MovingLight
from sammi.synthetic.pedestrian import Pedestrian
from sammi.synthetic.randomization import make_random_scene
from sammi.synthetic.rendered_frame import Effect, encode_jpeg
from sammi.synthetic.scene import Scene, Shadow, overlay_scene
from sammi.synthetic.trajectories import make_drop_path, make_pickup_path, make_stationary_path
from sammi.synthetic.visibility import Haze, Headlights, Snow

__all__ = [
    "Actor",
    "Bag",
    "Blur",
    "Box",
    "CameraShift",
    "Car",
    "Clouds",
    "Effect",
    "Flicker",
    "Foliage",
    "Haze",
    "Headlights",
    "Infrared",
    "LensObstruction",
    "Light",
    "MovingLight",
    "Noise",
    "Pedestrian",
    "Rain",
    "Scene",
    "Shadow",
    "Shake",
    "Shape",
    "Snow",
    "TimestampOverlay",
    "Water",
    "encode_jpeg",
    "make_demo_scene",
    "make_drop_path",
    "make_pickup_path",
    "make_random_scene",
    "make_stationary_path",
    "overlay_scene",
]
