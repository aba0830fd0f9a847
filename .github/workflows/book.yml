name: Test and publish

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    container: python:3.15-bookworm  # Ubuntu has Chromium only as a snap
    env:
      CAPSLIB_REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
    steps:
      - uses: actions/checkout@v7
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/setup-node@v7
        with:
          node-version-file: capslib/book/browser/package.json
      - run: bash .ci/run  # installs Chromium and LaTeX
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html  # book.pdf is in it

  smoke:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: python -m pip install -r requirements.txt -e .
      - run: python -m pytest tests/test_smoke.py

  publish:
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5

  colab:  # Colab opens notebooks from a branch. This one holds only the build's copies for it.
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-latest
    concurrency: colab
    permissions:
      actions: read
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - run: |
          gh run download "$GITHUB_RUN_ID" --repo "$GITHUB_REPOSITORY" --name github-pages
          tar --extract --file artifact.tar ./_colab
          cd _colab
          git init --quiet
          git add .
          git -c user.name="The book's workflow" -c user.email= commit --message "Chapters of $GITHUB_SHA"
          gh auth setup-git
          git push --force "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" HEAD:refs/heads/colab-notebooks
