# `make image` builds this, with the static binary and the license as the build context.
FROM scratch
COPY --chmod=755 kueue-usher /usr/local/bin/kueue-usher
COPY --chmod=644 LICENSE /LICENSE
LABEL org.opencontainers.image.title=kueue-usher
# A numeric UID, because the kubelet cannot verify runAsNonRoot for a user name.
USER 65532:65532
EXPOSE 9443 8080
ENTRYPOINT ["/usr/local/bin/kueue-usher"]
