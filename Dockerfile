FROM python:3.14-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY src ./src
RUN python -m venv /opt/greenroom && /opt/greenroom/bin/pip install --no-cache-dir ".[postgres]"

FROM python:3.14-slim
RUN useradd --create-home --uid 10001 greenroom && install -d -o greenroom -m 700 /data
COPY --from=build /opt/greenroom /opt/greenroom
ENV PATH=/opt/greenroom/bin:$PATH \
    GREENROOM_HOME=/data \
    GREENROOM_LOG_FORMAT=json \
    HF_HOME=/data/models
USER greenroom
VOLUME /data
EXPOSE 8642
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["python", "-c", \
    "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8642/ready')"]
ENTRYPOINT ["greenroom"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8642", "--no-browser"]
