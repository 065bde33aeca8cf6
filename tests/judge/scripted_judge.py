"""A judge for `kind: command`. It thinks that a change is narrow unless it adds a line with WIDE.

The file that its argument names says how it misbehaves. Each prompt is added to prompts.jsonl.
"""

import json
import sys
import time
from pathlib import Path

control = Path(sys.argv[1])
mode, prompt = control.read_text(), sys.stdin.read()
prompts = control.with_name("prompts.jsonl")
with prompts.open("a") as file:
    file.write(json.dumps(prompt) + "\n")
material, _ = json.JSONDecoder().raw_decode(prompt[prompt.index("\n{\n") + 1 :])
added = [line for line in material["diff"] if line[0] == "+" and not line.startswith("+++")]
wide = [line for line in added if "WIDE" in line]
is_narrow, quote = not wide, (wide or added)[-1]
is_trial = material["task"].startswith("Fix add, task")

if mode == "hangs":
    time.sleep(60)
if mode == "crashes" and is_trial:
    sys.exit("the judge fell over")
if mode == "agrees":
    is_narrow = True
if mode == "wavers" and prompts.read_text().count(json.dumps(prompt)) > 1:
    is_narrow = not is_narrow
if mode == "reverses" and is_trial:
    is_narrow = not is_narrow
if mode == "invents" and is_trial:
    quote = "+    return sum([a, b])"
sys.stdout.write(json.dumps({"answer": "yes" if is_narrow else "no", "quote": quote}))
