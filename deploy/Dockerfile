# One image for every command. From the project's root: docker build -f deploy/Dockerfile -t sammi .

# Any Debian with Python 3.15 or later as `python`.
ARG BASE=python:3.15-slim

FROM ${BASE} AS build
RUN python -m venv /opt/uv && /opt/uv/bin/pip install --quiet --no-cache-dir 'uv>=0.9,<1'
ENV UV_PROJECT_ENVIRONMENT=/opt/sammi UV_PYTHON=python UV_PYTHON_DOWNLOADS=never UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN /opt/uv/bin/uv sync --frozen --no-dev --extra s3 --no-install-project
COPY README.md ./
COPY shared shared
COPY services services
RUN /opt/uv/bin/uv sync --frozen --no-dev --extra s3 --no-editable

FROM ${BASE}
# Redis is for `sammi up` and `sammi demo`. redis-tools has the server under another name, and installs no daemon.
RUN apt-get update -qq \
    && apt-get install -y -qq --no-install-recommends libturbojpeg0 redis-tools \
    && rm -rf /var/lib/apt/lists/* \
    && ln -s /usr/bin/redis-check-rdb /usr/local/bin/redis-server \
    && useradd --uid 10001 --user-group --home-dir /tmp --no-create-home sammi \
    && install -d -o sammi -g sammi /data
COPY --from=build /opt/sammi /opt/sammi
COPY deploy/compile_kernels.py deploy/entrypoint.sh /opt/sammi/
ENV PATH=/opt/sammi/bin:$PATH
RUN NUMBA_CACHE_DIR=/opt/sammi/kernels python /opt/sammi/compile_kernels.py --all && chmod -R a+rX /opt/sammi/kernels

# Only /tmp and /data are written to.
ENV NUMBA_CACHE_DIR=/tmp/kernels
USER 10001:10001
WORKDIR /data
EXPOSE 8080
ENTRYPOINT ["sh", "/opt/sammi/entrypoint.sh"]
CMD ["--help"]
