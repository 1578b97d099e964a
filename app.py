"""The entry point of a checkout: `gunicorn app:server`, or `python app.py [COMMAND]`."""

import sys

if __name__ == "__main__":
    from boldtile.cli.commands import main

    main(sys.argv[1:] or ["serve"])
elif __name__ != "__mp_main__":  # the name under which multiprocessing imports this script again
    from boldtile.components.application import create_app

    server = create_app().server
