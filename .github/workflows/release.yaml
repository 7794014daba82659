# Publishes the image, the chart and the plugin when a tag such as v0.3.0 is pushed.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  version:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the crate's and the chart's version
        run: |
          grep -qx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
          grep -qx "appVersion: \"${GITHUB_REF_NAME#v}\"" charts/terraform-controller/Chart.yaml

  plugin:
    needs: version
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu, name: linux_amd64}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, name: linux_arm64}
          - {runner: macos-latest, target: x86_64-apple-darwin, name: darwin_amd64}
          - {runner: macos-latest, target: aarch64-apple-darwin, name: darwin_arm64}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      NAME: ${{ matrix.name }}
    steps:
      - uses: actions/checkout@v4
      - run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
          cargo build --locked --release --target "$TARGET" --bin kubectl-tf
          cp "target/$TARGET/release/kubectl-tf" .
          ln -s kubectl-tf kubectl_complete-tf
          tar -czf "kubectl-tf_$NAME.tar.gz" kubectl-tf kubectl_complete-tf LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: plugin-${{ matrix.name }}
          path: "*.tar.gz"

  image:
    needs: version
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, arch: amd64}
          - {runner: ubuntu-24.04-arm, arch: arm64}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - name: Build and push the image
        env:
          REGISTRY: ${{ vars.REGISTRY }}
          TOKEN: ${{ secrets.REGISTRY_TOKEN || github.token }}
        run: |
          image=${REGISTRY:?set the repository variable REGISTRY}/terraform-controller:${GITHUB_REF_NAME#v}-$ARCH
          docker login "${REGISTRY%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker buildx build --push --tag "$image" .

  publish:
    needs: [plugin, image]
    runs-on: ubuntu-latest
    permissions:
      contents: write
      packages: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
      TOKEN: ${{ secrets.REGISTRY_TOKEN || github.token }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: plugin-*
          merge-multiple: true
          path: dist
      - name: Join the images, and push the chart
        run: |
          version=${GITHUB_REF_NAME#v} image=$REGISTRY/terraform-controller
          docker login "${REGISTRY%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker buildx imagetools create --tag "$image:$version" "$image:$version"-{amd64,arm64}
          sed -i "s|repository: localhost/.*|repository: $image|" charts/terraform-controller/values.yaml
          helm package charts/terraform-controller --version "$version" --destination dist
          helm push "dist/terraform-controller-$version.tgz" "oci://$REGISTRY/charts"
      - name: Create the release
        working-directory: dist
        run: |
          sha256sum -- * >"$RUNNER_TEMP/SHA256SUMS"
          gh release create "$GITHUB_REF_NAME" --generate-notes -- * "$RUNNER_TEMP/SHA256SUMS"
