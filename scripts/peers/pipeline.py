"""One batched consumer round ONNX Runtime.

It does less than Keyprint: a record is already a window, in NumPy's own layout; there are no topics
between stages, no repeats or late batches to recognise, no durable state and no findings.
"""

import time
import uuid
from pathlib import Path

import numpy as np
import redis
from confluent_kafka import Consumer, Producer
from confluent_kafka.admin import AdminClient, NewTopic  # type: ignore[attr-defined]

from .model import Floats, load

USERS, KEYS, EMBEDDING, MODEL_BATCH = 1000, 50, 64, 16


def features(records: Floats) -> Floats:
    press, release, key = records[:, 0], records[:, 1], records[:, 2]
    rows = np.zeros((len(records), KEYS, 5), np.float32)
    rows[..., 0], rows[..., 4] = (release - press) / 1000, key / 255
    rows[:, 1:, 1] = (press[:, 1:] - release[:, :-1]) / 1000
    rows[:, 1:, 2], rows[:, 1:, 3] = np.diff(press) / 1000, np.diff(release) / 1000
    return rows


def fill(broker: str, cache: redis.Redis, topic: str, windows: int) -> None:
    admin = AdminClient({"bootstrap.servers": broker})
    for created in admin.create_topics([NewTopic(topic, 6), NewTopic(f"{topic}.scores", 6)]).values():
        created.result()
    random, producer = np.random.default_rng(1), Producer({"bootstrap.servers": broker, "log_level": 3})
    cache.mset({f"mean:{user}": random.normal(size=EMBEDDING).astype(np.float32).tobytes() for user in range(USERS)})
    press = random.uniform(80, 300, KEYS).cumsum()
    window = np.array([press, press + 90, random.integers(1, 4, KEYS)], np.float32).tobytes()
    for number in range(windows):
        producer.produce(topic, window, str(number % USERS))
    producer.flush()


def drain(broker: str, url: str, model: Path, windows: int, threads: int) -> float:
    """Returns windows a second."""
    topic, cache, embed = f"peer.{uuid.uuid4()}", redis.Redis.from_url(url), load(model, threads)
    fill(broker, cache, topic, windows)
    start, done = time.perf_counter(), 0
    connection = {"bootstrap.servers": broker, "log_level": 3}
    producer = Producer(connection | {"acks": "all"})
    reading = {"group.id": topic, "auto.offset.reset": "earliest", "enable.auto.commit": False}
    consumer = Consumer(connection | reading)
    consumer.subscribe([topic])
    while done < windows:
        if not (messages := consumer.consume(min(1000, windows - done), timeout=0.1)):
            continue
        users = [(message.key() or b"").decode() for message in messages]
        records = np.frombuffer(b"".join(message.value() or b"" for message in messages), np.float32)
        rows = features(records.reshape(-1, 3, KEYS))
        embeddings = np.concatenate([embed(rows[at : at + MODEL_BATCH]) for at in range(0, len(rows), MODEL_BATCH)])
        lookups = cache.pipeline(transaction=False)
        for kind in ("mean", "sum"):
            lookups.mget(f"{kind}:{user}" for user in users)
        stored = lookups.execute()
        distances = np.linalg.norm(embeddings - np.frombuffer(b"".join(stored[0]), np.float32).reshape(-1, 64), axis=1)
        sums = {f"sum:{user}": float(before or 0) for user, before in zip(users, stored[1], strict=True)}
        for user, distance in zip(users, distances.tolist(), strict=True):
            sums[f"sum:{user}"] = max(0, sums[f"sum:{user}"] + distance - 1)
            producer.produce(f"{topic}.scores", f'{{"distance":{distance}}}', user)
        cache.mset(sums)
        producer.flush()
        consumer.commit(asynchronous=True)
        done += len(messages)
    seconds = time.perf_counter() - start
    consumer.close()
    return windows / seconds
