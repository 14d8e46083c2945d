# The operator. docker/build-image puts the program and its libraries in rootfs/.
FROM scratch
LABEL org.opencontainers.image.title="quorate-operator" org.opencontainers.image.licenses="Apache-2.0"
COPY rootfs/ /
USER 65532:65532
ENTRYPOINT ["/usr/bin/quorate-operator"]
