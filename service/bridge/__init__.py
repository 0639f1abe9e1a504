"""From an MQTT broker to the service.

`broker` receives on a thread of its own, `messages` makes readings, and `relay` stores them and
only then acknowledges. So the broker is the buffer, and a bridge that is killed loses nothing.
"""
