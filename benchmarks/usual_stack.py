"""A gateway as the tutorials of its libraries would write it: the yardstick of benchmarks/gateway.py.

It runs the same network on each frame, but gives it only a roughly prepared input, so its numbers mean nothing. It
has no baselines, signal checks, alarm state or disk.

    python benchmarks/usual_stack.py MQTT_PORT INFLUXDB_URL MODEL.tflite
"""

import asyncio
import json
import sys

import aiomqtt
import msgspec
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from influxdb_client import InfluxDBClient, Point
from scipy.signal import hilbert


async def main(port, url, model):
    interpreter = Interpreter(model_path=model)
    interpreter.allocate_tensors()
    source, sink = interpreter.get_input_details()[0], interpreter.get_output_details()[0]
    write_api = InfluxDBClient(url=url, token="token", org="org").write_api()

    async with aiomqtt.Client("127.0.0.1", int(port), identifier="usual", clean_session=False) as client:
        await client.subscribe("piezowatch/+/+/frame", qos=1)
        print("subscribed", flush=True)
        async for message in client.messages:
            if message.payload.startswith(b"{"):
                frame = json.loads(message.payload)
                counts = np.array(frame["samples"])
            else:
                frame = msgspec.msgpack.decode(message.payload)
                counts = np.frombuffer(frame["samples"], "<i2")
            volts = counts * frame["volts_per_count"]
            volts -= volts.mean()
            envelope = np.abs(hilbert(volts))
            peak = envelope.argmax()
            onset = (envelope > 0.1 * envelope[peak]).argmax()

            interpreter.set_tensor(source["index"], np.resize(volts[::4] / envelope[peak], source["shape"]).astype("f"))
            interpreter.invoke()
            porosity, depth = interpreter.get_tensor(sink["index"])[0, :2]

            point = (
                Point("damage")
                .tag("node", frame["node"])
                .tag("path", frame.get("path", "a"))
                .field("seq", frame["seq"])
                .field("peak_v", float(envelope[peak]))
                .field("peak_time_s", float(peak / frame["sample_rate_hz"]))
                .field("onset_s", float(onset / frame["sample_rate_hz"]))
                .field("porosity_pct", float(porosity))
                .field("depth_mm", float(depth))
                .field("alarm", bool(porosity > 20 and depth > 5))
                .time(frame["time_ns"])
            )
            write_api.write(bucket="piezowatch", record=point)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
