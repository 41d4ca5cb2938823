"""The MCU buffer layout and dequantisation factors of a scan.

An MCU's int16 slots hold the stored coefficients of each luma block, the DC of each chroma block, and discarded values.
"""

import itertools
from typing import NamedTuple

import numpy as np

from sammi.errors import FrameError
from sammi.jpeg.state_machine import MAX_LUMA_COUNT, MAX_MCU_BLOCKS, VALUES_PER_STEP

# A valid DC is within ±1024. Rounding and deringing filters can exceed that slightly; a larger value is corruption.
MAX_DC = 1400
# Contribution of one unit of Cb (1) or Cr (2) to I and Q: JFIF YCbCr to RGB, then FCC RGB to YIQ.
CHROMA_TO_IQ = {1: (-0.4748, 0.7313), 2: (1.0316, 0.6698)}

_SCALAR_FIELDS = (
    "luma_count slots_per_mcu columns rows mcu_width mcu_height mcus_per_row mcu_count restart_interval component_count"
)
_LAYOUT_DTYPE = np.dtype(
    [(name, "i8") for name in _SCALAR_FIELDS.split()]
    + [
        ("first_block", "i8", 4),  # per scan component
        ("dc_limit", "i8", 3),  # largest valid quantised DC of each component
        ("dc_factor", "i8", 3),  # value of one quantised DC unit: luma, or I and Q as two 16.16 numbers
        ("slot", "i8", MAX_MCU_BLOCKS + 1),  # first slot of each block; index MAX_MCU_BLOCKS is an absent block
        ("sources", "u8", (4, 4, 3)),  # [y, x] within the MCU: indices of its Y, Cb and Cr blocks
        ("steps", "i2", MAX_LUMA_COUNT + 2),  # AC quantisation steps; other items are 0
    ],
    align=True,
)


class ScanComponent(NamedTuple):
    """A component in a scan."""

    component: int  # 0 for Y, 1 for Cb, 2 for Cr
    h_subsampling: int  # luma blocks per block of this component
    v_subsampling: int
    huffman_ids: tuple[int, int]
    steps: np.ndarray


class ScanLayout(NamedTuple):
    record: np.ndarray  # one `_LAYOUT_DTYPE` record, for the kernels
    blocks: tuple[tuple[int, int, int], ...]  # argument of `build_transitions`
    slots_per_mcu: int
    codebooks: list[tuple[int, int, bool]]  # DC table ID, AC table ID, whether AC values are stored
    restart_count: int
    steps: np.ndarray  # quantisation step of each feature; 1 for components outside this scan


def build_scan_layout(
    columns: int,
    rows: int,
    mcu_width: int,
    mcu_height: int,
    components: list[ScanComponent],
    restart_interval: int,
    luma_count: int,
) -> ScanLayout:
    """Return the layout for a grid of `columns` × `rows` blocks and an MCU of `mcu_width` × `mcu_height` blocks.

    `restart_interval` is in MCUs, or 0 for none. Raises FrameError if an MCU has too many blocks.
    """
    record = np.zeros(1, _LAYOUT_DTYPE)
    layout = record[0]
    steps = np.ones(luma_count + 2, np.int16)
    layout["sources"] = MAX_MCU_BLOCKS
    codebooks = list(
        dict.fromkeys((*scan_component.huffman_ids, scan_component.component == 0) for scan_component in components)
    )
    blocks: list[tuple[int, int, int]] = []
    slots_per_mcu = 0
    for index, (component, h_subsampling, v_subsampling, huffman_ids, table) in enumerate(components):
        stored_count = 1 if component else luma_count
        for y, x in itertools.product(range(0, mcu_height, v_subsampling), range(0, mcu_width, h_subsampling)):
            if len(blocks) == MAX_MCU_BLOCKS:
                raise FrameError(
                    f"the frame is corrupt: its sampling factors put over {MAX_MCU_BLOCKS} blocks in an MCU"
                )
            layout["sources"][y : y + v_subsampling, x : x + h_subsampling, component] = len(blocks)
            layout["slot"][len(blocks)] = slots_per_mcu
            blocks.append((codebooks.index((*huffman_ids, component == 0)), slots_per_mcu, stored_count))
            slots_per_mcu += stored_count
        layout["first_block"][index + 1], layout["dc_limit"][index] = len(blocks), MAX_DC // table[0]
        if component:
            to_i, to_q = (round(weight * min(table[0], MAX_DC) * 2**16) for weight in CHROMA_TO_IQ[component])
            layout["dc_factor"][index], steps[luma_count:] = to_i + (to_q << 32), max(steps[luma_count], table[0])
        else:
            layout["dc_factor"][index] = table[0]
            layout["steps"][1:luma_count] = table[1:luma_count]
            steps[:luma_count] = table[:luma_count]
    slots_per_mcu += VALUES_PER_STEP

    mcus_per_row = -(-columns // mcu_width)
    mcu_count = mcus_per_row * -(-rows // mcu_height)
    restart_interval = restart_interval or mcu_count
    scalars = (
        luma_count,
        slots_per_mcu,
        columns,
        rows,
        mcu_width,
        mcu_height,
        mcus_per_row,
        mcu_count,
        restart_interval,
        len(components),
    )
    for name, scalar in zip(_SCALAR_FIELDS.split(), scalars, strict=True):
        layout[name] = scalar
    steps.flags.writeable = False
    return ScanLayout(record, tuple(blocks), slots_per_mcu, codebooks, (mcu_count - 1) // restart_interval, steps)
