"""Export the shipped models' ONNX graphs, after a change to their networks' code or configuration.

python scripts/export_graphs.py [NAME ...]
"""

import sys

from pointmend.learn.weights.export import export
from pointmend.model.loading import shipped_models

if __name__ == "__main__":
    for name in sys.argv[1:] or shipped_models():
        print(f"wrote {export(shipped_models()[name])}")
