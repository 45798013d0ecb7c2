# One image for every role: docker build -t evenhand .

# The list of dependencies has a stage to itself, so other edits to pyproject.toml reinstall nothing.
FROM python:3.11-slim AS requirements
COPY pyproject.toml /
RUN python -c "import tomllib; it = tomllib.load(open('/pyproject.toml', 'rb')); \
print(*it['project']['dependencies'], *it['build-system']['requires'], sep='\n')" > /requirements.txt

FROM python:3.11-slim
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
COPY --from=requirements /requirements.txt /opt/evenhand/
# uv fetches torch's CPU build, where pip would fetch gigabytes of CUDA. An offline base image, which
# sets PIP_NO_INDEX, brings its own wheels. No service can write bytecode, so it is compiled here.
RUN if [ -n "$PIP_NO_INDEX" ]; then \
        pip install --quiet --no-compile -r /opt/evenhand/requirements.txt; \
    else \
        pip install --quiet uv && \
        uv pip install --system --no-cache --torch-backend cpu -r /opt/evenhand/requirements.txt; \
    fi && \
    (python -m compileall -qq -j 0 -x '/tests?/' /usr/local/lib/python3.11/site-packages || true)

# A new volume takes the owner of the folder that it is mounted on. /handout is for the demo's set-up.
RUN useradd --uid 10001 --no-create-home --home-dir /tmp evenhand && \
    install -d -o evenhand -g evenhand /own && \
    bash -c 'install -d -o evenhand -g evenhand -m 700 /state /results \
        /handout/{authority,operator,coordinator,trustee,planner,site-{1..3},community-{0..7}}'

COPY . /opt/evenhand/
RUN pip install --quiet --no-deps --no-build-isolation /opt/evenhand

ENV HOME=/tmp USER=evenhand
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["evenhand"]
CMD ["--help"]
