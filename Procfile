web: gunicorn --config python:dashboard.gunicorn_config --bind 0.0.0.0:$PORT "dashboard.serving:create_server()"
