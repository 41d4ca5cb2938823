"""Method `sammi`: the baseline, as published in "Spatio-activity based object detection"."""
