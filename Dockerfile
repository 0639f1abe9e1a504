FROM python:3.11.14-slim-trixie AS base
ENV PATH=/opt/bone/bin:$PATH


FROM base AS build
# CUDA=13 adds NVIDIA's libraries from their wheels, so the host needs only a driver.
ARG CUDA=""
ARG UV_COMPILE_BYTECODE=1
ENV VIRTUAL_ENV=/opt/bone
WORKDIR /src
COPY requirements.txt .
RUN python -m venv /opt/bone \
    && pip install --no-cache-dir uv==0.13.15 \
    && uv pip install --no-deps -r requirements.txt
RUN [ -z "$CUDA" ] || uv pip install -c requirements.txt "jax[cuda$CUDA]"
COPY . .
RUN uv pip install --no-deps . && uv pip uninstall uv


FROM base
# A new named volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --user-group --no-create-home bone \
    && install -d -o bone -g bone /var/lib/bone /var/cache/bone
COPY --from=build /opt/bone /opt/bone
ENV BONE_HOST=0.0.0.0 \
    BONE_PORT=8000 \
    BONE_DATA_DIR=/var/lib/bone \
    JAX_COMPILATION_CACHE_DIR=/var/cache/bone
USER 10001:10001
EXPOSE 8000
# The first start compiles the model; later ones read it from the cache.
HEALTHCHECK --interval=10s --timeout=8s --start-period=5m \
    CMD python -m bone_service.healthcheck
ENTRYPOINT ["bone"]
CMD ["serve"]
