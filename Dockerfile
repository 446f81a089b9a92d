# Built by `make up` (deploy/images.py), which first lays out the context in .labhour/image:
# dependencies/ has the locked packages for this image's Python, and wheel/ has labhour's own wheel.
# sandbox-packages/ has those that students' code may import.
# So the build needs no network, and .env never reaches the engine.
ARG PYTHON_IMAGE
ARG REDIS_IMAGE

FROM ${REDIS_IMAGE} AS redis
# A new volume takes its owner from the folder that it covers.
RUN install -d -o 10001 -g 10001 -m 700 /class
COPY wheel/labhour_ops/serving/redis.conf /etc/labhour-redis.conf
USER 10001:10001

FROM ${PYTHON_IMAGE} AS base
# The root is read-only, so whatever is not compiled here is compiled at every start.
RUN python3 -m venv --without-pip /opt/labhour \
    && python3 -c "import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2)"
ENV PATH=/opt/labhour/bin:/usr/local/bin:/usr/bin:/bin PYTHONUNBUFFERED=1 LANG=C.UTF-8 HOME=/tmp

# Students' code runs here, so this stage has no lab and no other part of labhour.
FROM base AS sandbox
ARG PYTHON
COPY sandbox-packages /opt/labhour/lib/python${PYTHON}/site-packages
# Some packages ship files that are not meant to compile.
RUN python -m compileall -qq -j 0 /opt/labhour/lib || true
COPY wheel/labhour_sandbox /opt/labhour/lib/python${PYTHON}/site-packages/labhour_sandbox
RUN python -m compileall -qq /opt/labhour/lib/*/site-packages/labhour_sandbox

FROM base AS app
ARG PYTHON
RUN install -d -o 10001 -g 10001 -m 700 /blobs
COPY dependencies /opt/labhour/lib/python${PYTHON}/site-packages
RUN python -m compileall -qq -j 0 /opt/labhour/lib
COPY wheel /opt/labhour/lib/python${PYTHON}/site-packages
RUN python -m compileall -qq -x labhour_labs /opt/labhour/lib/*/site-packages/labhour*
USER 10001:10001
