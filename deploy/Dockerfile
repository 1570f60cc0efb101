# From the repository's root:  docker build -f deploy/Dockerfile -t REGISTRY/hindcast:0.1.0 .
FROM python:3.12-slim AS build
WORKDIR /src
COPY pyproject.toml README.md __init__.py __init__.pyi ./
COPY .pkg/hindcast/py.typed .pkg/hindcast/py.typed
COPY docs docs
COPY cli cli
COPY core core
COPY migrations migrations
COPY store store
RUN python -m venv /opt/hindcast && /opt/hindcast/bin/pip install --no-cache-dir '.[kubernetes,postgres]'

FROM python:3.12-slim
COPY --from=build /opt/hindcast /opt/hindcast
ENV PATH=/opt/hindcast/bin:$PATH HOME=/tmp
USER 65532:65532
ENTRYPOINT ["hindcast"]
