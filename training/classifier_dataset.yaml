# The footage on which the default crop classifier was trained. docs/classifier.md describes the format and the sources.
# Regions and detections are model-labelled. Masks and tracks come with the public data sets.
version: 1
clips:
  # Fold 0
  - path: events/aboda1.mp4
    fold: 0
    detections: detections/aboda1.csv
    regions:
      - {label: object, box: [128, 328, 56, 52], frames: [1560, 2189]}
      - {label: object, box: [120, 306, 34, 72], frames: [1290, 1380]}
  - {path: events/aboda11.mp4, fold: 0, detections: detections/aboda11.csv}
  - {path: events/cdnet-busStation.mp4, fold: 0, detections: detections/cdnet-busStation.csv}
  - path: events/visor-carpark.mp4
    fold: 0
    actors: [person, vehicle]
    detections: detections/visor-carpark.csv
    regions:
      - {label: vehicle, box: [40, 152, 112, 56], frames: [1000, 2309]}
      - {label: vehicle, box: [152, 64, 56, 32], frames: [935, 1600]}
  - path: clips/avss2007.mp4
    fold: 0
    actors: [person, vehicle]
    detections: detections/avss2007.csv
    regions:
      - {label: object, box: [66, 112, 26, 46], frames: [1100, 2700]}
  - {path: counting/pets09-s2l1.mp4, fold: 0, tracks: counting/pets09-s2l1.gt.txt}
  - {path: masks/office, fold: 0}
  - {path: masks/Board, fold: 0}
  - {path: masks/CaVignal, fold: 0}
  - {path: masks/HighwayI, fold: 0, actors: [vehicle]}
  - {path: masks-hard/blizzard, fold: 0, actors: [vehicle]}

  # Fold 1
  - path: events/aboda7.mp4
    fold: 1
    detections: detections/aboda7.csv
    regions:
      - {label: object, box: [58, 42, 26, 32], frames: [3180, 4005]}
      - {label: light, box: [0, 0, 320, 240], frames: [1, 2780]}
  - path: events/aboda8.mp4
    fold: 1
    detections: detections/aboda8.csv
    regions:
      - {label: object, box: [46, 98, 80, 30], frames: [3150, 3988]}
      - {label: light, box: [0, 0, 320, 240], frames: [1, 2780]}
  - path: events/aboda9.mp4
    fold: 1
    detections: detections/aboda9.csv
    regions:
      - {label: object, box: [184, 64, 32, 40], frames: [950, 2073]}
  - path: events/aboda10.mp4
    fold: 1
    detections: detections/aboda10.csv
    regions:
      - {label: object, box: [72, 96, 40, 32], frames: [1200, 1885]}
  - {path: events/intel-classroom.mp4, fold: 1, detections: detections/intel-classroom.csv}
  - path: clips/pets2006.mp4
    fold: 1
    detections: detections/pets2006.csv
    regions:
      - {label: object, box: [311, 191, 38, 42], frames: [1960, 3020]}
  - path: counting/caviar-EnterExitCrossingPaths1cor.mp4
    fold: 1
    tracks: counting/caviar-EnterExitCrossingPaths1cor.gt.txt
  - path: counting/caviar-EnterExitCrossingPaths2cor.mp4
    fold: 1
    tracks: counting/caviar-EnterExitCrossingPaths2cor.gt.txt
  - path: counting/caviar-OneLeaveShopReenter1cor.mp4
    fold: 1
    tracks: counting/caviar-OneLeaveShopReenter1cor.gt.txt
  - path: counting/caviar-OneLeaveShopReenter2cor.mp4
    fold: 1
    tracks: counting/caviar-OneLeaveShopReenter2cor.gt.txt
  - path: counting/caviar-OneShopOneWait1cor.mp4
    fold: 1
    tracks: counting/caviar-OneShopOneWait1cor.gt.txt
  - path: counting/caviar-OneShopOneWait2cor.mp4
    fold: 1
    tracks: counting/caviar-OneShopOneWait2cor.gt.txt
  - path: counting/caviar-OneStopMoveEnter2cor.mp4
    fold: 1
    tracks: counting/caviar-OneStopMoveEnter2cor.gt.txt
  - path: counting/caviar-OneStopMoveNoEnter1cor.mp4
    fold: 1
    tracks: counting/caviar-OneStopMoveNoEnter1cor.gt.txt
  - path: counting/caviar-ThreePastShop1cor.mp4
    fold: 1
    tracks: counting/caviar-ThreePastShop1cor.gt.txt
  - path: counting/caviar-ThreePastShop2cor.mp4
    fold: 1
    tracks: counting/caviar-ThreePastShop2cor.gt.txt
  - path: counting/caviar-TwoEnterShop1cor.mp4
    fold: 1
    tracks: counting/caviar-TwoEnterShop1cor.gt.txt
  - {path: masks/CAVIAR1, fold: 1}
  - {path: masks/IBMtest2, fold: 1}
  - {path: masks/highway, fold: 1, actors: [vehicle]}
  - {path: masks/fall, fold: 1, actors: [person, vehicle]}
  - {path: masks-hard/canoe, fold: 1, actors: [person, vehicle]}

  # Fold 2
  - path: events/caviar-fall-on-floor.mp4
    fold: 2
    regions:
      - {label: person, box: [168, 88, 56, 64], frames: [760, 915]}
  - path: events/caviar-one-man-down.mp4
    fold: 2
    regions:
      - {label: person, box: [240, 56, 56, 80], frames: [420, 480]}
  - path: events/caviar-slump-on-floor.mp4
    fold: 2
    regions:
      - {label: person, box: [272, 88, 56, 48], frames: [755, 790]}
  - path: events/caviar-leftbag.mp4
    fold: 2
    regions:
      - {label: object, box: [300, 100, 22, 22], frames: [1000, 1290]}
  - path: events/caviar-leftbox.mp4
    fold: 2
    regions:
      - {label: object, box: [130, 148, 30, 28], frames: [690, 864]}
  - {path: events/intel-store-aisle.mp4, fold: 2, detections: detections/intel-store-aisle.csv}
  - {path: counting/adl-rundle-6.mp4, fold: 2, tracks: counting/adl-rundle-6.gt.txt}
  - {path: counting/tud-stadtmitte.mp4, fold: 2, tracks: counting/tud-stadtmitte.gt.txt}
  - path: masks/Candela_m1.10
    fold: 2
    regions:
      - {label: object, box: [124, 144, 48, 50], frames: [290, 350]}
  - path: masks/HallAndMonitor
    fold: 2
    regions:
      - {label: object, box: [106, 128, 28, 16], frames: [160, 296]}
  - {path: masks/traffic, fold: 2, actors: [vehicle]}
  - {path: masks-hard/fluidHighway, fold: 2, actors: [vehicle]}
