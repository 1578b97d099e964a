// The confirmation dialog of every deletion. The server says what is deleted and what stays.
(() => {
  const { element, request } = boldtile;

  /** @typedef {{ question: string, names: string[], deleted: string[], kept: string[] }} DeletionSummary */

  /**
   * @param {string[]} lines
   * @param {Partial<HTMLUListElement>} [properties]
   */
  const createList = (lines, properties = {}) =>
    element("ul", properties, ...lines.map((line) => element("li", {}, line)));

  /** @param {DeletionSummary} summary */
  function renderSummary({ names, deleted, kept }) {
    const deletedSection = deleted.length
      ? [element("h3", {}, "Also deleted"), createList(deleted, { className: "deleted" })]
      : [element("p", { className: "muted" }, "Nothing else is deleted.")];
    const keptSection = kept.length ? [element("h3", {}, "What stays"), createList(kept, { className: "kept" })] : [];
    return [createList(names, { className: "names", tabIndex: 0 }), ...deletedSection, ...keptSection];
  }

  boldtile.confirmAndDelete = (kind, ids) => {
    const heading = element("h2", {}, "Delete");
    const body = element("div", { tabIndex: 0 }, element("progress", { ariaLabel: "Listing what would be deleted" }));
    const errorMessage = element("p", { className: "error", role: "alert" });
    const cancelButton = element("button", { type: "button", className: "text-button", autofocus: true }, "Cancel");
    const deleteButton = element("button", { type: "button", className: "confirm", disabled: true }, "Delete");
    const footer = element("div", { className: "footer" }, errorMessage, cancelButton, deleteButton);
    const dialog = element("dialog", { className: "card deletion", ariaLabel: "Confirm deletion" }, heading, body, footer);

    /** @param {Error} error */
    function showError(error) {
      body.querySelector("progress")?.remove();
      errorMessage.textContent = error.message;
    }

    document.body.append(dialog);
    dialog.showModal();
    request(`/api/items/${kind}/deletion-summary`, { method: "POST", json: { ids } }).then(
      (/** @type {DeletionSummary} */ summary) => {
        heading.textContent = summary.question;
        body.replaceChildren(...renderSummary(summary));
        deleteButton.disabled = false;
      },
      showError,
    );

    let isDeleted = Promise.resolve(false);
    cancelButton.onclick = () => dialog.close();
    deleteButton.onclick = () => {
      deleteButton.disabled = cancelButton.disabled = true;
      isDeleted = request(`/api/items/${kind}`, { method: "DELETE", json: { ids } }).then(
        () => {
          dialog.close();
          return true;
        },
        (error) => {
          cancelButton.disabled = false;
          showError(error);
          return false;
        },
      );
    };
    return new Promise((resolve) => {
      dialog.onclose = () => {
        dialog.remove();
        resolve(isDeleted); // Escape closes the dialog while the request continues
      };
    });
  };

  // The buttons of `components.deletion.make_delete_button`.
  addEventListener("click", async ({ target }) => {
    const button = target instanceof Element && target.closest("button[data-delete-kind]");
    if (!(button instanceof HTMLButtonElement)) return;
    const { deleteKind = "", store = "" } = button.dataset;
    const id = button.value;
    if (await boldtile.confirmAndDelete(deleteKind, [id])) dash_clientside.set_props(store, { data: { id, time: Date.now() } });
  });
})();
