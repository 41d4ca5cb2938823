# The cameras of Compose's `simulated` profile.
defaults:
  abandoned_after: 10
  tags: [simulated]
cameras:
  - {id: simulated-1, url: "http://simulator:8090/1.mjpg"}
  - {id: simulated-2, url: "http://simulator:8090/2.mjpg"}
  - {id: simulated-3, url: "http://simulator:8090/3.mjpg"}
  - {id: simulated-4, url: "http://simulator:8090/4.mjpg"}
