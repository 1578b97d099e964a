// The globals that type-checked scripts share with Dash and with the scripts that tsconfig.json excludes.

declare const boldtile: {
  /** Create an element. String children stay text. */
  element<Tag extends keyof HTMLElementTagNameMap>(
    tag: Tag,
    properties?: Partial<HTMLElementTagNameMap[Tag]>,
    ...children: (Node | string)[]
  ): HTMLElementTagNameMap[Tag];
  /** Fetch JSON from the server. Rejects with the server's message if the status is not 2xx. */
  request(path: string, options?: RequestInit & { json?: unknown }): Promise<any>;
  /** Show the deletion dialog for the items `ids` of `kind`. Resolves to whether they were deleted. */
  confirmAndDelete(kind: string, ids: string[]): Promise<boolean>;
};

declare const dash_clientside: {
  set_props(id: string, properties: Record<string, unknown>): void;
};
