"""Parses and prints JSON that is nested 800 deep."""
import json
import sys

sys.setrecursionlimit(5000)
text = '{"key": [1.5, "text", ' * 400 + "0" + "]}" * 400
for _ in range(3000):
    json.dumps(json.loads(text))
