from collections.abc import Sequence

from numpy import ndarray

from crfner.crf.weights import Cells, Layout, StateWeights

_Sparse = tuple[ndarray, ndarray, ndarray | None]
_Pairs = tuple[ndarray, ndarray, ndarray, ndarray | None]
_Gold = tuple[ndarray, ndarray | None]
_Blocks = tuple[tuple[int, ndarray, ndarray, ndarray], ...]

def select_kernels(allow_avx2: bool, /) -> str: ...
def decode(
    chain: ndarray, starts: ndarray, scores: ndarray, threshold: float, labels: ndarray, /
) -> None: ...
def decode_at_thresholds(
    chain: ndarray, starts: ndarray, scores: ndarray, thresholds: ndarray, labels: ndarray, /
) -> None: ...
def marginals(
    chain: ndarray,
    starts: ndarray,
    scores: ndarray,
    gold: tuple[ndarray | None, ndarray | None],
    rows: ndarray,
    transition_gradient: ndarray,
    losses: ndarray,
    /,
) -> None: ...
def emissions(
    offsets: ndarray,
    ids: ndarray,
    values: ndarray | None,
    blocks: _Blocks,
    weights: StateWeights,
    scores: ndarray,
    /,
) -> None: ...
def add_readings(
    positions: ndarray, keys: ndarray, readings: ndarray, weights: StateWeights, scores: ndarray, /
) -> None: ...
def list_readings(
    positions: ndarray, keys: ndarray, readings: ndarray, offsets: ndarray, ids: ndarray, /
) -> None: ...
def count_cells(cells: Cells, counts: ndarray, /) -> None: ...
def list_cells(cells: Cells, offsets: ndarray, labels: ndarray, /) -> None: ...
def take_cells(
    weights: StateWeights, chosen: ndarray, cells: Cells, values: ndarray, /
) -> None: ...
def put_cells(weights: StateWeights, cells: Cells, values: ndarray, /) -> None: ...
def count_uses(
    offsets: ndarray,
    ids: ndarray,
    values: ndarray | None,
    gold: _Gold,
    related: ndarray,
    seen: Cells,
    uses: ndarray,
    squares: ndarray,
    /,
) -> None: ...
def pack(
    starts: ndarray,
    sparse: _Sparse,
    layout: Layout,
    dense: _Sparse,
    pairs: _Pairs,
    /,
) -> None: ...
def packed_gradient(
    chain: ndarray,
    starts: ndarray,
    chosen: ndarray,
    dense: _Sparse,
    pairs: _Pairs,
    gold: _Gold,
    sentence_weights: ndarray | None,
    parameters: ndarray,
    dense_rows: int,
    gradient: ndarray,
    transition_gradient: ndarray,
    /,
) -> float: ...
def online_pass(
    chain: ndarray,
    starts: ndarray,
    chosen: ndarray,
    design: tuple[ndarray, ndarray, ndarray | None, _Blocks],
    gold: _Gold,
    weights: StateWeights,
    squares: tuple[ndarray, ndarray],
    rules: tuple[ndarray, ndarray, ndarray, ndarray, float],
    seed: int,
    /,
) -> float: ...
def blend(mean: ndarray, before: float, latest: ndarray, after: float, /) -> None: ...
def mean_vectors(
    codes: ndarray,
    in_bytes: bool,
    scales: ndarray,
    starts: Sequence[int],
    rows: Sequence[int],
    means: ndarray,
    /,
) -> None: ...
def add_then_dot(x: ndarray, factor: float, y: ndarray | None, z: ndarray, /) -> float: ...
def gather_gradient(
    gradient: ndarray, parts: ndarray, x: ndarray, l1: float, l2: float, /
) -> float: ...
def steepest_descent(descent: ndarray, x: ndarray, gradient: ndarray, l1: float, /) -> None: ...
def orthant_step(
    moved: ndarray, x: ndarray, direction: ndarray, step: float, descent: ndarray, /
) -> float: ...
