"""Makes the bundled tracks and car anew from TORCS's files: `python -m jaxevo.torcs.bundle`."""

from jaxevo.envs.circuit.car import CAR_FILE
from jaxevo.envs.circuit.formats.car_import import car_json
from jaxevo.envs.circuit.formats.install import installed_tracks, require_data
from jaxevo.envs.circuit.formats.track_import import import_track
from jaxevo.envs.circuit.layout import to_json
from jaxevo.envs.circuit.tracks import BUNDLE_FOLDER, BUNDLED


def bundled_texts() -> dict[str, str]:
    """What each bundled file should hold, by its name."""
    require_data()
    installed = installed_tracks()
    tracks = {f"{name}.json": to_json(import_track(installed[name].file)) for name in BUNDLED}
    return tracks | {CAR_FILE.name: car_json()}


if __name__ == "__main__":
    for name, text in bundled_texts().items():
        (BUNDLE_FOLDER / name).write_text(text, encoding="utf-8")
        print(f"Wrote {BUNDLE_FOLDER / name}")
