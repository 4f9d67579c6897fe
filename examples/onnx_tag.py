"""Tags text with ONNX Runtime, on a machine that has neither MXNet nor here_gluon.

pip install -r EXPORT/requirements.txt
python onnx_tag.py EXPORT "程序员用什么机械键盘？"
"""

import argparse
import json
import sys
from pathlib import Path

parser = argparse.ArgumentParser(description="Prints a line of JSON for each text.")
parser.add_argument("export", type=Path, help="a directory from `here-gluon export --format onnx`")
parser.add_argument("texts", nargs="+")
parser.add_argument("--top-k", type=int, default=5)
arguments = parser.parse_args()
if not (arguments.export / "onnx_tagger.py").is_file():
    parser.error(f"{arguments.export} is not an ONNX export: it has no onnx_tagger.py")

sys.path.insert(0, str(arguments.export))
from onnx_tagger import OnnxTagger  # noqa: E402

tagger = OnnxTagger()
for number, text in enumerate(arguments.texts, 1):
    print(json.dumps({"id": str(number), "topics": tagger.tag(text, arguments.top_k)}, ensure_ascii=False))
