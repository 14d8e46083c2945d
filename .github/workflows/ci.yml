name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    container:
      image: debian:12
      # The tests make network namespaces, cgroups and loop devices.
      options: --privileged --init --cgroupns=host
      volumes:
        # Loop devices that are made later appear only in the host's /dev.
        - /dev:/dev
        # The nodes' overlay file systems cannot lie on the container's own.
        - /var/lib/quorate-lab:/var/lib/quorate-lab
        # The runner's conda.
        - /usr/share/miniconda:/usr/share/miniconda
    env:
      # The compiler's results, clang-tidy's passes, and the tools that are not Debian 12's.
      CACHES: |
        ~/.cache/ccache
        ~/.cache/quorate
      CCACHE_MAXSIZE: 1G
    steps:
      - name: Prepare the container
        run: |
          apt-get -qq update
          apt-get -qq install --no-install-recommends ca-certificates git make zstd
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          echo /usr/share/miniconda/condabin >>"$GITHUB_PATH"
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - id: caches
        uses: actions/cache/restore@v4
        with:
          path: ${{ env.CACHES }}
          key: ci-${{ hashFiles('tools/install', 'tools/unpack-debian') }}-${{ github.sha }}
          restore-keys: ci-${{ hashFiles('tools/install', 'tools/unpack-debian') }}-
      - run: .ci/run
      # After a failure too, so that the next try does not start cold.
      - if: ${{ !cancelled() && steps.caches.outputs.cache-primary-key && steps.caches.outputs.cache-hit != 'true' }}
        uses: actions/cache/save@v4
        with:
          path: ${{ env.CACHES }}
          key: ${{ steps.caches.outputs.cache-primary-key }}
