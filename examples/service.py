"""A ranker behind HTTP. Each worker serves from its own replica, and they share one file.

    pip install flask gunicorn
    gunicorn --workers 2 --bind 127.0.0.1:8000 --chdir examples --env RANKER="$PWD/ranker.npz" service:app

Do not give `--preload`, as the thread that saves would then run in no worker.
"""

import atexit
import os
import threading
import time

from flask import Flask, request

import fairrec_cli as fairrec

PATH, SECONDS_PER_SAVE = os.environ["RANKER"], float(os.environ.get("SECONDS_PER_SAVE", "10"))
app, ranker = Flask(__name__), fairrec.load_ranker(PATH)


@app.get("/wanted")
def wanted():
    """Items to score beside the usual candidates."""
    return {"items": ranker.wanted(request.args.get("count", 50, type=int))}


@app.post("/rank")
def rank():
    """Takes `items`, `scores` and perhaps `pins`. The list counts only once /shown is told of it."""
    pins = {int(position): item for position, item in (request.json.get("pins") or {}).items()}
    return {"items": ranker.rank(request.json["items"], request.json["scores"], pins=pins, count=False)}


@app.post("/shown")
def shown():
    """Takes the `items` that the user really saw, and for the welfare `nash` their `scores`."""
    ranker.shown(request.json["items"], scores=request.json.get("scores"))
    return {"worker": os.getpid()}


@app.get("/report")
def report():
    """It covers the other workers' requests up to this one's last save."""
    return ranker.report()


@app.errorhandler(fairrec.FairrecError)
@app.errorhandler(KeyError)
@app.errorhandler(ValueError)
def refuse(error):
    return {"error": f"{type(error).__name__}: {error}"}, 400


def keep_saving():
    """Each save also brings in what the other workers have saved."""
    while True:
        time.sleep(SECONDS_PER_SAVE)
        try:
            ranker.save(PATH)
        except fairrec.FairrecError as error:  # as when the file holds a new fit: restart the workers to load it
            app.logger.error("%s", error)


threading.Thread(target=keep_saving, daemon=True).start()
atexit.register(ranker.save, PATH)
