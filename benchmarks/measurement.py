"""Time one case: an untimed warm-up for each side, then alternating rounds with equal run counts."""

from dataclasses import dataclass, field

from answers import ANSWER_TOLERANCE, compute_difference
from records import Case
from worker_pool import Worker, WorkerError

SUBJECT_NAME = "logitstat"

# A peer is excluded from further rounds once it takes this many times as long as the fastest peer.
SLOW_PEER_FACTOR = 2
# Added to the warm-up timeout, because a first call may import modules or compile code.
WARM_UP_ALLOWANCE_SECONDS = 2
FIRST_ROUND_ALLOWANCE_SECONDS = 0.02
# Short tasks run repeatedly within a round, because the first run after a suspension has cold caches.
BATCH_SECONDS = 0.25
MAX_BATCH_SIZE = 50
# Rounds continue until they have used this budget, within the limits on their count.
CASE_BUDGET_SECONDS = 2
MIN_ROUND_COUNT = 3
MAX_ROUND_COUNT = 7
# No round starts after this much timed work, even below MIN_ROUND_COUNT.
CASE_LIMIT_SECONDS = 30


@dataclass
class Side:
    """The state of one library in one case. `seconds` is its shortest timed run."""

    name: str
    worker: Worker | None = None
    answer: object = None
    difference: float | None = None
    warm_up_seconds: float | None = None
    seconds: float | None = None
    run_count: int = 0
    error_message: str | None = None
    timeout_seconds: float | None = None

    @property
    def has_different_answer(self):
        return self.difference is not None and self.difference > ANSWER_TOLERANCE


@dataclass
class Measurement:
    case: Case
    subject: Side
    peers: list[Side] = field(default_factory=list)
    fastest_peer: Side | None = None
    peak_bytes: int | None = None
    gram_seconds: float | None = None

    @property
    def ratio(self):
        if self.fastest_peer and self.subject.seconds:
            return self.fastest_peer.seconds / self.subject.seconds
        return None

    @property
    def memory_ratio(self):
        return self.peak_bytes / self.case.data_bytes if self.peak_bytes else None


def warm_up_side(pool, name, task, data, timeout=None):
    side = Side(name)
    try:
        side.worker = pool.load_task(name, task, data)
        duration = side.worker.send_command("time_runs", 1, timeout=timeout)
        side.answer = side.worker.send_command("extract_answer")
        side.warm_up_seconds = duration
    except TimeoutError:
        side.timeout_seconds = timeout
    except WorkerError as error:
        side.error_message = str(error)
    return side


def warm_up_peers(pool, case, data, reference_answer):
    """Run each peer once. Only a peer whose answer matches sets a timeout for the later ones."""
    peers, timeouts = [], []
    for name, task in case.peers.items():
        peer = warm_up_side(pool, name, task, data, min(timeouts, default=None))
        peer.difference = compute_difference(reference_answer, peer.answer)
        if reference_answer is None:  # the subject failed, so compare the peers with each other
            reference_answer = peer.answer
        if peer.warm_up_seconds and not peer.has_different_answer:
            timeouts.append(SLOW_PEER_FACTOR * peer.warm_up_seconds + WARM_UP_ALLOWANCE_SECONDS)
        peers.append(peer)
    return peers


def select_comparable_peers(peers):
    """Return the peers whose answer matches or, if there are none, all that completed the warm-up."""
    completed = [peer for peer in peers if peer.warm_up_seconds]
    return [peer for peer in completed if not peer.has_different_answer] or completed


def time_rounds(subjects, peers):
    """Time the sides in turn, and return the peers that took part in every round."""
    batch_size, elapsed_seconds = 1, 0
    for round_count in range(1, MAX_ROUND_COUNT + 1):
        sides = subjects + peers
        for side in sides if round_count % 2 else reversed(sides):
            duration = side.worker.send_command("time_runs", batch_size)
            side.seconds = min(duration, side.seconds or duration)
            side.run_count += batch_size
            elapsed_seconds += duration * batch_size
        if elapsed_seconds > (CASE_BUDGET_SECONDS if round_count >= MIN_ROUND_COUNT else CASE_LIMIT_SECONDS):
            break
        if peers:
            # The first round has a single run, which is noisy for a short task.
            allowance = FIRST_ROUND_ALLOWANCE_SECONDS if round_count == 1 else 0
            limit = SLOW_PEER_FACTOR * min(peer.seconds for peer in peers) + allowance
            peers = [peer for peer in peers if peer.seconds <= limit]
        fastest_peers = sorted(peers, key=lambda peer: peer.seconds)[:1]
        longest_seconds = max(side.seconds for side in subjects + fastest_peers)
        batch_size = max(1, min(MAX_BATCH_SIZE, int(BATCH_SECONDS / longest_seconds)))
    return peers


def measure_case(pool, case):
    data = case.load_data()
    subject = warm_up_side(pool, SUBJECT_NAME, case.subject, data)
    measurement = Measurement(case, subject, warm_up_peers(pool, case, data, subject.answer))
    subjects = [subject] if subject.warm_up_seconds else []
    peers = select_comparable_peers(measurement.peers)
    if subjects or peers:
        finalists = time_rounds(subjects, peers)
        measurement.fastest_peer = min(finalists, key=lambda peer: peer.seconds, default=None)
    if subjects and case.data_bytes:
        measurement.peak_bytes = subject.worker.send_command("measure_peak_bytes")
    if subjects and case.gram_task:
        worker = pool.load_task(SUBJECT_NAME, case.gram_task, data)
        measurement.gram_seconds = worker.send_command("time_runs", MAX_ROUND_COUNT)
    pool.unload_tasks([SUBJECT_NAME, *case.peers])
    for side in (subject, *measurement.peers):
        side.answer = None  # predictions are large, and measurements are kept until the final report
    return measurement
