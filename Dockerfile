# The image for every role:          docker build -t evenhand .
# One for sites and communities:     docker build -t evenhand-site --target site .

# The lists of dependencies have a stage to themselves, so other edits to pyproject.toml reinstall nothing.
FROM python:3.11-slim AS requirements
COPY pyproject.toml /
RUN python -c "import tomllib; it = tomllib.load(open('/pyproject.toml', 'rb')); \
build = it['build-system']['requires']; \
print(*it['project']['dependencies'], *build, sep='\n', file=open('/requirements.txt', 'w')); \
print(*it['dependency-groups']['site'], *build, sep='\n', file=open('/site.txt', 'w'))"

FROM python:3.11-slim AS base
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore HOME=/tmp USER=evenhand
# A new volume takes the owner of the folder that it is mounted on. /handout is for the demo's set-up.
RUN useradd --uid 10001 --no-create-home --home-dir /tmp evenhand && \
    install -d -o evenhand -g evenhand /own && \
    bash -c 'install -d -o evenhand -g evenhand -m 700 /state /results \
        /handout/{authority,operator,coordinator,trustee,planner,site-{1..3},community-{0..7}}'
COPY --from=requirements /requirements.txt /site.txt /opt/evenhand/
WORKDIR /tmp
ENTRYPOINT ["evenhand"]
CMD ["--help"]

FROM base AS site
# It leaves out the libraries' tests and headers, and Arrow's optional clients for Flight and cloud storage.
RUN pip install --quiet --no-compile -r /opt/evenhand/site.txt -c /opt/evenhand/requirements.txt && \
    cd /usr/local/lib/python3.11/site-packages && \
    find numpy pandas pyarrow scipy sklearn -type d \( -name tests -o -name include \) -prune -exec rm -r {} + && \
    rm pyarrow/*flight* pyarrow/*s3* pyarrow/*gcs* pyarrow/*azure*
COPY . /opt/evenhand/
# No service can write bytecode, so importing what sites and communities use compiles it here.
RUN pip install --quiet --no-deps --no-build-isolation /opt/evenhand && \
    python -c "import evenhand.cli.app, evenhand.services, evenhand.reports.site, opendp.measurements, \
evenhand_client.site.service, evenhand_client.site.matching, evenhand_client.community.service, \
evenhand.reports.community, pyarrow.parquet"
USER 10001:10001

FROM base
# uv fetches torch's CPU build, where pip would fetch gigabytes of CUDA. An offline base image, which
# sets PIP_NO_INDEX, brings its own wheels.
RUN if [ -n "$PIP_NO_INDEX" ]; then \
        pip install --quiet --no-compile -r /opt/evenhand/requirements.txt; \
    else \
        pip install --quiet uv && \
        uv pip install --system --no-cache --torch-backend cpu -r /opt/evenhand/requirements.txt; \
    fi
COPY . /opt/evenhand/
# As for sites, importing what the roles use compiles it. BoTorch brings in the last on first use.
RUN pip install --quiet --no-deps --no-build-isolation /opt/evenhand && \
    python -c "import evenhand.cli.app, evenhand.export, evenhand.planning.local, evenhand.training.local, \
evenhand_client.community.service, evenhand_client.site.matching, evenhand_planner.service, \
evenhand_server.coordinator, evenhand_server.trustee, pandas, pyarrow.parquet, rich.progress, xlsxwriter, \
torch.fx.experimental.symbolic_shapes"
USER 10001:10001
