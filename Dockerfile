# docker build -t vlm-inspector .                      small, with no torch
# docker build -t vlm-inspector:cuda --target cuda .   runs models on a GPU, with torch or SGLang
#
# Distributions drop old package versions, so a pin would break the build.
# hadolint global ignore=DL3008

# The devel image, since SGLang and Triton compile kernels when a model first runs.
FROM nvidia/cuda:13.0.2-devel-ubuntu24.04 AS cuda
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libnuma1 python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && usermod --login user --home /home/user --move-home ubuntu \
    && install -d -o 1000 -g 1000 /models \
    && python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH HF_HOME=/models
RUN --mount=type=bind,target=/source pip install --no-cache-dir "/source[sglang]"
USER 1000:1000
WORKDIR /home/user
RUN python -c "from vlm_inspector.comparing import ready_recipes; [recipe.ids for recipe in ready_recipes()]"
VOLUME /models
EXPOSE 7860
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:7860/favicon.ico')"]
STOPSIGNAL SIGINT
ENTRYPOINT ["vlm-inspector"]
CMD ["app", "--host", "0.0.0.0", "--port", "7860", "--no-browser"]

# Last, so that it is the default target.
FROM debian:bookworm-slim AS cpu
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home user \
    && install -d -o 1000 -g 1000 /models \
    && python3 -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH HF_HOME=/models
ARG EXTRAS=""
RUN --mount=type=bind,target=/source pip install --no-cache-dir "/source${EXTRAS:+[$EXTRAS]}"
USER 1000:1000
WORKDIR /home/user
RUN python -c "from vlm_inspector.comparing import ready_recipes; [recipe.ids for recipe in ready_recipes()]"
VOLUME /models
EXPOSE 7860
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:7860/favicon.ico')"]
# As process 1, Python ignores SIGTERM.
STOPSIGNAL SIGINT
ENTRYPOINT ["vlm-inspector"]
CMD ["app", "--host", "0.0.0.0", "--port", "7860", "--no-browser"]
