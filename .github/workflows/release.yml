name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write
  packages: write
  # For cosign, which signs with the workflow's identity.
  id-token: write

jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    container:
      image: debian:12
      # As in ci.yml.
      options: --privileged --init --cgroupns=host
      volumes:
        - /dev:/dev
        - /var/lib/quorate-lab:/var/lib/quorate-lab
        - /usr/share/miniconda:/usr/share/miniconda
    defaults:
      run:
        shell: bash
    steps:
      - name: Prepare the container
        run: |
          apt-get -qq update
          apt-get -qq install --no-install-recommends ca-certificates gh git make
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          echo /usr/share/miniconda/condabin >>"$GITHUB_PATH"
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check the tag and the settings
        env:
          REGISTRY: ${{ vars.REGISTRY }}
        run: |
          [[ $GITHUB_REF_NAME == "v$(<VERSION)" ]] || { echo "The tag is not v$(<VERSION)" >&2; exit 1; }
          [[ -n $REGISTRY ]] || { echo "Set the repository's variable REGISTRY to HOST/PATH" >&2; exit 1; }
      - run: make test-debian-13 test-dist
      - name: Build for the registry, publish and sign
        env:
          REGISTRY: ${{ vars.REGISTRY }}
          GH_TOKEN: ${{ github.token }}
        run: |
          make release REGISTRY="$REGISTRY"
          source tools/env
          skopeo login --username "$GITHUB_ACTOR" --password-stdin "${REGISTRY%%/*}" <<<"$GH_TOKEN"
          helm registry login --username "$GITHUB_ACTOR" --password-stdin "${REGISTRY%%/*}" <<<"$GH_TOKEN"
          cosign login --username "$GITHUB_ACTOR" --password-stdin "${REGISTRY%%/*}" <<<"$GH_TOKEN"
          release/publish dist "$REGISTRY"
          cosign sign-blob --yes --bundle dist/SHA256SUMS.sigstore.json dist/SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file CHANGELOG.md dist/*
