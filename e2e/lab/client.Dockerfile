# A shell and etcdctl, for clients in the lab. It is also every pod's sandbox, which only sleeps.
FROM scratch
COPY rootfs/ /
RUN ["/usr/bin/busybox", "--install", "-s", "/usr/bin"]
USER 65532:65532
CMD ["/usr/bin/sleep", "2147483647"]
