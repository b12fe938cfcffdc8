"""What a recording holds, and how each event is spelt as MCAP messages.

Foxglove's own schemas carry what a viewer draws. Each event also has a JSON message with its exact numbers.
"""

import json
import math
from collections.abc import Iterator
from typing import Any, NamedTuple, get_args, get_type_hints

import numpy as np
from foxglove_schemas_protobuf.FrameTransform_pb2 import FrameTransform
from foxglove_schemas_protobuf.LaserScan_pb2 import LaserScan
from foxglove_schemas_protobuf.Log_pb2 import Log
from foxglove_schemas_protobuf.PoseInFrame_pb2 import PoseInFrame
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from robotnav.geometry import STOP, Pose, Twist
from robotnav.profile import LidarSettings
from robotnav.readings import Scan, WheelOdometry

FORMAT_VERSION = 1
METADATA_NAME = "robotnav"
POLICY_NAME = "policy.onnx"
SCAN_TOPIC = "/scan"


class Step(NamedTuple):
    now_s: float
    scan: Scan
    wheels: WheelOdometry
    manual: Twist | None
    command: Twist
    pose: Pose
    overruled: bool = False
    """The control loop sent a stop in place of the navigator's command."""


class Goal(NamedTuple):
    now_s: float
    goal: complex | None


class Bump(NamedTuple):
    now_s: float
    bearing_rad: float


class StateChange(NamedTuple):
    now_s: float
    state: str
    faults: tuple[str, ...]
    message: str

    def describe(self) -> str:
        causes = f" ({', '.join(self.faults)})" if self.faults else ""
        return f"{self.state}{causes}: {self.message}".removesuffix(": ")


class End(NamedTuple):
    now_s: float
    outcome: str
    message: str

    def describe(self) -> str:
        return f"{self.outcome}: {self.message}".removesuffix(": ")


class Gap(NamedTuple):
    """Events before this one were left out, because the disk was full or slow."""

    now_s: float


Event = Step | Goal | Bump | StateChange | End | Gap

_NAMES: dict[Any, str] = {Step: "step", Goal: "goal", Bump: "bump", StateChange: "state", End: "end", Gap: "gap"}
_TOPICS = {kind: f"/robotnav/{name}" for kind, name in _NAMES.items()}
_KINDS = {topic: kind for kind, topic in _TOPICS.items()}
_FOXGLOVE_TOPICS: dict[str, Any] = {SCAN_TOPIC: LaserScan, "/tf": FrameTransform, "/goal": PoseInFrame, "/log": Log}


class Channel(NamedTuple):
    topic: str
    encoding: str
    schema_name: str
    schema_encoding: str
    schema: bytes


def channels() -> Iterator[Channel]:
    for topic, kind in _FOXGLOVE_TOPICS.items():
        files = FileDescriptorSet()
        for file in dict.fromkeys(_with_imports(kind.DESCRIPTOR.file)):
            file.CopyToProto(files.file.add())
        yield Channel(topic, "protobuf", kind.DESCRIPTOR.full_name, "protobuf", files.SerializeToString())
    for kind, topic in _TOPICS.items():
        yield Channel(
            topic, "json", f"robotnav.{_NAMES[kind].title()}", "jsonschema", json.dumps(_schema(kind)).encode()
        )


def encode(event: Event, time_ns: int, lidar: LidarSettings) -> Iterator[tuple[str, bytes]]:
    """The topic and bytes of each message for one event. A step's scan comes before the step."""
    for topic, fields in _for_viewers(event, lidar):
        stamp = {"seconds": time_ns // 10**9, "nanos": time_ns % 10**9}
        yield topic, _FOXGLOVE_TOPICS[topic](timestamp=stamp, **fields).SerializeToString()
    yield _TOPICS[type(event)], json.dumps(_plain(event), separators=(",", ":")).encode()


def decode(topic: str, data: bytes, scan_data: bytes) -> Event | None:
    """The event in a message, if it holds one. `scan_data` is the latest message on `SCAN_TOPIC`."""
    kind = _KINDS.get(topic)
    if kind is None:
        return None
    fields = json.loads(data)
    if kind is Step:
        ranges_m = np.array(LaserScan.FromString(scan_data).ranges, np.float32)
        wheels = WheelOdometry(Pose(**fields["wheels"]["pose"]), Twist(**fields["wheels"]["twist"]))
        manual = Twist(**fields["manual"]) if "manual" in fields else None
        scan = Scan(ranges_m=ranges_m, **fields["scan"])
        command = Twist(**fields["command"])
        overruled = fields.get("overruled", command == STOP)  # 0.1.0 did not say, so any stop may have been
        return Step(fields["now_s"], scan, wheels, manual, command, Pose(**fields["pose"]), overruled)
    if kind is Goal:
        return Goal(
            fields["now_s"], complex(fields["goal"]["x_m"], fields["goal"]["y_m"]) if "goal" in fields else None
        )
    if kind is StateChange:
        fields["faults"] = tuple(fields["faults"])
    return kind(**fields)


def _for_viewers(event: Event, lidar: LidarSettings) -> Iterator[tuple[str, dict[str, Any]]]:
    match event:
        case Step(scan=scan, pose=pose):
            placement = {"translation": _vector(pose.position), "rotation": _quaternion(pose.heading_rad)}
            yield "/tf", {"parent_frame_id": "odom", "child_frame_id": "base_link", **placement}
            orientation = _quaternion(math.radians(lidar.yaw_deg), lidar.upside_down)
            yield (
                SCAN_TOPIC,
                {
                    "frame_id": "base_link",
                    "pose": {"position": _vector(lidar.position), "orientation": orientation},
                    "start_angle": scan.first_angle_rad,
                    "end_angle": scan.first_angle_rad + scan.angle_step_rad * (len(scan.ranges_m) - 1),
                    "ranges": scan.ranges_m.tolist(),
                },
            )
        case Goal(goal=goal) if goal is not None:
            yield "/goal", {"frame_id": "odom", "pose": {"position": _vector(goal), "orientation": _quaternion(0.0)}}
        case StateChange() | End():
            level = Log.WARNING if isinstance(event, StateChange) and event.faults else Log.INFO
            # A path that is not UTF-8 may have found its way into the message.
            yield "/log", {"level": level, "name": "robotnav", "message": event.describe().encode(errors="replace")}


def _vector(point: complex) -> dict[str, float]:
    return {"x": point.real, "y": point.imag}


def _quaternion(yaw_rad: float, upside_down: bool = False) -> dict[str, float]:
    cos, sin = math.cos(yaw_rad / 2), math.sin(yaw_rad / 2)
    return {"x": cos, "y": sin} if upside_down else {"w": cos, "z": sin}


def _with_imports(file: Any) -> Iterator[Any]:
    for dependency in file.dependencies:
        yield from _with_imports(dependency)
    yield file


def _plain(value: Any) -> Any:
    """As JSON values. What is None is left out, and so are a scan's ranges, which `SCAN_TOPIC` holds."""
    if hasattr(value, "_fields"):
        fields = zip(value._fields, value, strict=True)
        return {name: _plain(field) for name, field in fields if field is not None and name != "ranges_m"}
    if isinstance(value, complex):
        return {"x_m": value.real, "y_m": value.imag}
    return value if isinstance(value, str | tuple | bool) else float(value)


def _schema(kind: Any) -> dict[str, Any]:
    """The JSON schema of what `_plain` makes of a value of this type."""
    if type(None) in get_args(kind):
        return _schema(get_args(kind)[0])
    if kind is complex or hasattr(kind, "_fields"):
        fields = {"x_m": float, "y_m": float} if kind is complex else get_type_hints(kind)
        properties = {name: _schema(field) for name, field in fields.items() if name != "ranges_m"}
        return {"type": "object", "properties": properties}
    if kind == tuple[str, ...]:
        return {"type": "array", "items": {"type": "string"}}
    return {"type": {str: "string", bool: "boolean"}.get(kind, "number")}
