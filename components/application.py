"""Assemble the Dash application."""

from functools import cache
from pathlib import Path

import dash
from flask import Flask

from boldtile.engine.core.config import get_config
from boldtile.engine.core.parallel import limit_library_threads


@cache
def create_app() -> dash.Dash:
    """Return the process's only application: Dash registers pages and callbacks globally."""
    limit_library_threads()
    # Dash Mantine Components 3 needs React 19; on Dash's default it draws a blank page.
    dash._dash_renderer._set_react_version("19.2.4")
    from boldtile.components import shell
    from boldtile.components.background.manager import JobManager
    from boldtile.components.server import links, login, routes, security, uploads  # noqa: F401  (they add routes)

    manager = JobManager()
    server = Flask(__name__, static_folder=None)
    server.extensions["job_manager"] = manager
    app = dash.Dash(
        __name__,
        server=server,
        title="boldtile",
        update_title=None,
        assets_folder=str(Path(__file__).resolve().parents[1] / "assets"),
        assets_ignore=r"early\.js|.*\.lazy\..*",
        index_string=shell.INDEX_TEMPLATE.replace("ASSETS", f"{get_config().base_path}assets"),
        use_pages=True,
        pages_folder="",
        include_pages_meta=False,
        routes_pathname_prefix="/",
        requests_pathname_prefix=get_config().base_path,
        suppress_callback_exceptions=True,
        background_callback_manager=manager,
        shared_storage=None,
        on_error=shell.report_error,
        add_log_handler=False,
    )
    shell.load_pages()
    app.layout = shell.layout
    login.install(server)
    security.install(app)
    server.before_request(manager.start)
    server.register_blueprint(routes.api)
    server.register_blueprint(routes.site)
    return app
