FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /troupe ./cmd/troupe && install -d -m 700 /data

FROM scratch
COPY --from=build /troupe /troupe
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
ENV TROUPE_DATA_DIR=/data
VOLUME /data
ENTRYPOINT ["/troupe"]
CMD ["serve"]
