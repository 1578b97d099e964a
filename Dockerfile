FROM python:3.14-slim AS build
WORKDIR /source
RUN python -m venv /opt/boldtile
COPY requirements.txt requirements-celery.txt ./
RUN /opt/boldtile/bin/pip install --no-cache-dir -r requirements.txt -r requirements-celery.txt
COPY . .
RUN /opt/boldtile/bin/pip install --no-cache-dir --no-deps .

FROM python:3.14-slim
COPY --from=build /opt/boldtile /opt/boldtile
# Kernels are compiled for the processor that builds the image; on another kind they are compiled again, once.
ENV PATH=/opt/boldtile/bin:$PATH \
    BOLDTILE_WORKSPACE=/data \
    BOLDTILE_CACHE=/var/cache/boldtile \
    BOLDTILE_ACCOUNTS=true
RUN useradd --create-home --uid 1000 boldtile \
    && install -d -o boldtile -m 700 /data /var/cache/boldtile
USER 1000
RUN boldtile prepare
VOLUME /data
EXPOSE 8050
HEALTHCHECK --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8050/healthz', timeout=10)"]
ENTRYPOINT ["boldtile"]
CMD ["serve", "--host", "0.0.0.0"]
