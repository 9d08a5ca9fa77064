# From the repository's root:
#   ./dev package && docker build -f deploy/Dockerfile -t rnsign dist
# The image needs no CUDA libraries: NVIDIA's container runtime supplies the driver.
FROM debian:12-slim AS unpack
RUN apt-get update && apt-get install -y --no-install-recommends xz-utils
COPY rnsign-[0-9]*.tar.xz /archive.tar.xz
RUN mkdir /opt/rnsign && tar -xf /archive.tar.xz -C /opt/rnsign --strip-components=1

FROM debian:12-slim
COPY --from=unpack /opt/rnsign /opt/rnsign
ENV PATH=/opt/rnsign/bin:$PATH NVIDIA_DRIVER_CAPABILITIES=compute
USER 65532:65532
EXPOSE 50051 50052 9464
ENTRYPOINT ["rnsignd"]
CMD ["--config", "/etc/rnsign/rnsignd.toml"]
